include "fastact/__init__.pxd"
