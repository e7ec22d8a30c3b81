(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(class_declaration name: (_) @name) @container
(interface_declaration name: (_) @name) @container
(struct_declaration name: (_) @name) @container
(record_declaration name: (_) @name) @container
(enum_declaration name: (_) @name) @type
(property_declaration name: (_) @constant)
(field_declaration (variable_declaration (variable_declarator name: (_) @constant)))
(using_directive [(identifier) (qualified_name)] @import .)
(invocation_expression function: [(identifier) @reference (generic_name) @reference (member_access_expression name: (_) @reference)])
(object_creation_expression type: [(identifier) (generic_name)] @reference)
(base_list [(identifier) (generic_name)] @reference)
