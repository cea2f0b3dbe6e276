"""Each activation beside its derivative. Every public function here is given a loop."""
