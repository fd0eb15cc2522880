"""Files behind a URL. Importing these costs asyncio, so a local run does not."""
