"""The long-tail method's arithmetic: tails, groups, continuation plans and compositing."""
