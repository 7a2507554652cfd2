"""What is linked and delivered. Each product derives from `request.Product`."""
