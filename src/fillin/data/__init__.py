"""The forms that data takes inside fillin, and the way in and out of them."""
