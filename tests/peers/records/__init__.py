"""Generated cases for test_records.py, and the two programs that run them."""
