"""The stand-ins for apex and TensorFlow, and the means by which only the user's code can import them."""
