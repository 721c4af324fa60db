"""From whatever the user has to one numeric table, one class list and one split plan."""
