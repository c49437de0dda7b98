"""The built-in tools, grouped in kits. `config/tools.py` declares what each tool may do."""
