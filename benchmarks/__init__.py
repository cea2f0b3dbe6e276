"""Speed, measured beside the peers. Run these from the checkout's root, on an idle machine."""
