"""The kinds of worker. Each turns an assignment into a filed report."""
