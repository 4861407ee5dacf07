"""A new model beside an old one, on the same images."""
