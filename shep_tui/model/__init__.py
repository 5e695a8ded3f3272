"""What the screens show, such as the loaded rows and the open conversation. It imports no widget or screen."""
