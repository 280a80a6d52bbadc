module kandev-workflow/kandev

go 1.24
