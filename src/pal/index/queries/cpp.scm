(class_specifier name: (_) @name body: (_)) @container
