"""Acts, such as thanking or consoling: those that a message calls for, and those that a sticker performs."""
