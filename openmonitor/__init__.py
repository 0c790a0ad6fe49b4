"""A streaming monitor that says when none of your models is right, and what to add."""
