"""What COCO, CVAT and VIA share: one file lists many images, with their objects."""
