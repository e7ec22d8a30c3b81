(public_field_definition name: (_) @name value: (arrow_function)) @function
(abstract_class_declaration name: (_) @name) @container
(internal_module name: (_) @name) @container
(interface_declaration name: (_) @name) @type
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(extends_clause value: (identifier) @reference)
(implements_clause (type_identifier) @reference)
