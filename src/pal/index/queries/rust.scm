(function_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
(impl_item type: (_) @name) @container
(trait_item name: (_) @name) @container
(mod_item name: (_) @name body: (_)) @container
(struct_item name: (_) @name) @type
(enum_item name: (_) @name) @type
(type_item name: (_) @name) @type
(const_item name: (_) @constant)
(static_item name: (_) @constant)
(use_declaration argument: (_) @import)
(mod_item name: (_) @module !body)
(call_expression function: [
  (identifier) @reference (field_expression field: (_) @reference) (scoped_identifier name: (_) @reference)
  (generic_function function: [
    (identifier) @reference (field_expression field: (_) @reference) (scoped_identifier name: (_) @reference)])])
(macro_invocation macro: (identifier) @reference)
(token_tree (identifier) @reference . (token_tree . "("))
(struct_expression name: (type_identifier) @reference)
(impl_item trait: (type_identifier) @reference)
