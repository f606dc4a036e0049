"""The refit engine: problems, designs, reducers and resources."""
