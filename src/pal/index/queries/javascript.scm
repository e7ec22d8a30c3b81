(field_definition property: (_) @name value: (arrow_function)) @function
(class_heritage (identifier) @reference)
