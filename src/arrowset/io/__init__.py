"""Reading and writing files, one module a format, and finding them on disk, in object stores and on the Hub."""
