"""The checks of the report. Each reads only what a result stores."""
