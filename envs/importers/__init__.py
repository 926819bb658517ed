"""Games from other libraries."""
