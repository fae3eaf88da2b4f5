"""What a network of interferometers makes of a merger: S/N and Fisher matrices."""
