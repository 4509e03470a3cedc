"""Results for people: the page, its plots and graphs."""
