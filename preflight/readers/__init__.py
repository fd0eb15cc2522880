"""Whatever lists samples, and can write itself again without some."""
