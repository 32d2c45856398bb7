"""Running a user's function: its arguments, its calls, and what it returned or changed."""
