"""YOLO: a text file for each image, with or without a data.yaml."""
