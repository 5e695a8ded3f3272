"""The parts that screens are made of: panes on the Line API, fields, dialogs and the key bar."""
