"""Full-size models in resolver's library, in stock libtensorflow and in TFLite."""
