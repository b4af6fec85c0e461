"""Tables as users save them: reading, checking columns, conditions and safe writing."""
