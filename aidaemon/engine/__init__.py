"""The life of a message, and the places where features join in. It imports no feature."""
