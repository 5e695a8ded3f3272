"""What the app knows, without Textual: loaded rows, the overlay, the selection and the open conversation."""
