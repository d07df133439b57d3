"""What the guards and switches do at run time. These files need torch."""
