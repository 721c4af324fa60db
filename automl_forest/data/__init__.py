"""From whatever the user has to one numeric table, one class list, one split plan and one metric."""
