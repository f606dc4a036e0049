"""Decision trees, forests and gradient boosting, with r tied to rows."""
