"""The built-in tools, grouped in kits. `roster/kits.py` declares what each tool may do."""
