"""From a formula to blocks of numbers. The only importer of formulaic."""
