"""How much input is read. Past these sizes, a wrong argument is likelier than a real job."""

MAX_FILE_BYTES = 512 * 2**20
MAX_ITEMS = 2_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_WORKBOOK_UNPACKED_BYTES = 2 * 2**30
