"""Where an item's bytes lie: on a disk, behind a URL or inside a container."""
