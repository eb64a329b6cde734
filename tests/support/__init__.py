"""What the tests share. None of it imports the product, except its local servers."""
