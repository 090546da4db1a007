"""Which jobs there are, what each depends on, where its files go, and whether it is stale."""
