"""Users' settings as plain dataclasses. Nothing heavy is imported, so --help stays instant."""
