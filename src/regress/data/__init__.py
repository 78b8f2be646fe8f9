"""Where rows live, what columns hold, and which rows a fit uses."""
