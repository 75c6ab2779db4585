"""The Nexmark benchmark: an auction site's people, auctions and bids, and queries on them."""
