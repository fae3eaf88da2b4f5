"""What a reader sees: numbers, figures and the page that holds them."""
