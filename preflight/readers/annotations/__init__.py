"""Datasets with objects in their images: COCO, YOLO and Pascal VOC."""
