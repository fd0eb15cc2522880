"""COCO: one JSON file, or a folder of them."""
