"""Getting images into a library, and computing what is known of each."""
