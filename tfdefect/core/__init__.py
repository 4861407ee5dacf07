"""Defects, geometry, images, files, threads and errors: what every other package builds on."""
