"""CSV, TSV and workbooks, as people save them."""
