"""Converters for Microsoft Office, OpenDocument and RTF files, one module for each format."""
