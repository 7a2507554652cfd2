"""`ops_to_register.h`, which TensorFlow reads when it is built with -DSELECTIVE_REGISTRATION."""
