"""Everything that is settled before training starts: data, splits and spaces."""
