(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @container
(interface_declaration name: (_) @name) @container
(enum_declaration name: (_) @name) @container
(record_declaration name: (_) @name) @container
(field_declaration declarator: (_ name: (identifier) @constant))
(enum_constant name: (_) @constant)
(import_declaration (scoped_identifier) @import)
(method_invocation name: (_) @reference)
(method_reference (identifier) @reference .)
(object_creation_expression type: [(type_identifier) @reference (generic_type (type_identifier) @reference)])
(superclass [(type_identifier) @reference (generic_type (type_identifier) @reference)])
(type_list [(type_identifier) @reference (generic_type (type_identifier) @reference)])
