"""What stands in for `tf.contrib.training` and `tf.logging`."""
